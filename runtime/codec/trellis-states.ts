// The state machine of trellis-coded quantisation: Ungerboeck's code with the parity checks h⁰ and h¹. A state's
// lowest bit picks the quantiser, and the parity of the code picks the next state.
export const STATES = 128;
export const H0: number = 0o235 >> 1;
export const H1: number = 0o126 >> 1;

export function nextState(state: number, code: number): number {
  return (state >> 1) ^ (-(state & 1) & H0) ^ (-(code & 1) & H1);
}
