import { load, toImageData } from "aec-onnx/runtime";

const canvas = document.querySelector("canvas") as HTMLCanvasElement;
const seed = document.querySelector("input") as HTMLInputElement;
const status = document.querySelector("output") as HTMLOutputElement;

// Vite copies public/model into the build as it is.
const loading = load("model", { onProgress: ({ file }) => status.replaceChildren(`Loading ${file}`) });

async function draw(): Promise<string> {
  const model = await loading;
  const picture = toImageData(await model.sample(16, { seed: seed.valueAsNumber }));
  Object.assign(canvas, { width: picture.width, height: picture.height });
  canvas.getContext("2d")?.putImageData(picture, 0, 0);
  return `Drawn on ${model.device}`;
}

async function update(): Promise<void> {
  status.textContent = await draw().catch(String);
}

seed.addEventListener("input", update);
update();
