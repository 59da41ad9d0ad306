import { loadModel, toImageData } from "./model.ts";

const [status, canvas, button] = ["output", "canvas", "button"].map((tag) => document.querySelector(tag)) as [
  HTMLOutputElement,
  HTMLCanvasElement,
  HTMLButtonElement,
];

function showError(error: Error): void {
  status.textContent = error.message;
}

async function start(): Promise<void> {
  const model = await loadModel({
    onProgress({ file, loaded }) {
      status.textContent = `Loading ${file}: ${(loaded / 1e6).toFixed(1)} MB`;
    },
  });
  const { condition, input, priors } = model.manifest;
  if (priors.length === 0) {
    status.textContent = `Loaded on ${model.device}. This model draws no samples: model.d.ts lists its calls.`;
    return;
  }
  const options = condition && !condition.labels ? { condition: [new Float32Array(condition.width)] } : {};

  async function draw(): Promise<void> {
    const samples = await model.sample(16, options);
    status.textContent = `16 samples on ${model.device}`;
    canvas.hidden = input.kind !== "image" || input.shape[2] > 4;
    if (canvas.hidden) {
      status.append(`, which start ${Array.from(samples.data.slice(0, 8), (value) => value.toPrecision(3))}`);
      return;
    }
    const picture = toImageData(samples);
    [canvas.width, canvas.height] = [picture.width, picture.height];
    canvas.getContext("2d")?.putImageData(picture, 0, 0);
  }

  button.onclick = () => draw().catch(showError);
  button.disabled = false;
  await draw();
}

start().catch(showError);
