/** Repeats `work` for at least so long, and gives the milliseconds that one call took. */
export async function pace(work: () => unknown, milliseconds: number): Promise<number> {
  const started = performance.now();
  let calls = 0;
  for (; performance.now() - started < milliseconds; calls++) await work();
  return (performance.now() - started) / calls;
}
