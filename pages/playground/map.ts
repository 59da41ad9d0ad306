import { range } from "../../schemas/tensor.ts";
import { byId, coalesced } from "./dom.ts";
import type { Place } from "./space.ts";
import type { State } from "./state.ts";

const TILES = 7;
const KEY_STEP = 1 / (2 * TILES);
/** The tiles wait until the sliders have rested this long, in milliseconds. */
const REST = 150;
const ARROWS: Record<string, Place> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export function showMap(state: State): void {
  const [map, marker] = [byId("map"), byId("marker")];
  byId("map-hint").textContent = state.space.mapHint;
  let place: Place = [0.5, 0.5];
  let timer: number | undefined;

  const drawTiles = coalesced(async () => {
    const centre = (index: number): number => (index + 0.5) / TILES;
    const latents = range(TILES ** 2).map((tile) =>
      state.space.atPlace(state.z, [centre(tile % TILES), centre(Math.floor(tile / TILES))]),
    );
    state.paint(byId("tiles"), await state.decode(latents), TILES);
  });
  const mark = (wanted: Place): void => {
    place = wanted.map((share) => Math.min(1, Math.max(0, share))) as Place;
    Object.assign(marker.style, { left: `${100 * place[0]}%`, top: `${100 * place[1]}%` });
  };
  const go = (wanted: Place): void => {
    mark(wanted);
    state.move(state.space.atPlace(state.z, place), "map");
  };
  const follow = ({ clientX, clientY, pointerId }: PointerEvent): void => {
    if (!map.hasPointerCapture(pointerId)) return;
    const { left, top, width, height } = map.getBoundingClientRect();
    go([(clientX - left) / width, (clientY - top) / height]);
  };

  map.onpointerdown = (event) => {
    map.setPointerCapture(event.pointerId);
    follow(event);
  };
  map.onpointermove = follow;
  map.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    go([place[0] + KEY_STEP * arrow[0], place[1] + KEY_STEP * arrow[1]]);
  };
  state.on(["latent", "condition"], (source) => {
    marker.hidden = source !== "map" && !state.space.placeOf;
    if (source === "map") return;
    mark(state.space.placeOf?.(state.z) ?? place);
    clearTimeout(timer);
    timer = window.setTimeout(drawTiles, REST);
  });
}
