export function byId<Kind extends HTMLElement = HTMLElement>(id: string): Kind {
  return document.getElementById(id) as Kind;
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Array<Node | string>
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function say(message: string, isWrong = false): void {
  Object.assign(byId("status"), { textContent: message, className: isWrong ? "wrong" : "" });
}

export function showError(error: Error): void {
  say(error.message, true);
}

/** Calls made while `task` runs become one more run, so a drag never builds up a queue. */
export function coalesced(task: () => Promise<void>): () => void {
  let [running, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await task().catch(showError);
      await new Promise(requestAnimationFrame);
    }
    running = false;
  };
}
