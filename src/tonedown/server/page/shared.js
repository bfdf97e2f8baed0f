export const $ = (id) => document.getElementById(id);

/** Strings among the children become text nodes, so nothing that a user or a model wrote is read as markup. */
export function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

export async function post(verb, body, signal) {
  const key = $("key").value.trim();
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(`v1/${verb}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  $("unlock").hidden = response.status !== 401;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

/** Each call cancels the one before it, and shows its own failure. */
export function latest(work) {
  let controller;
  return async (...values) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    $("problem").hidden = true;
    try {
      await work(signal, ...values);
    } catch (error) {
      if (signal.aborted) return;
      $("problem").textContent = error instanceof TypeError ? "The server cannot be reached." : error.message;
      $("problem").hidden = false;
    }
  };
}

/** Move the focus among `items` with the arrow keys. Only the chosen one is a tab stop. */
export function rove(items, state, choose) {
  const select = (index) => {
    items.forEach((item, at) => {
      item.tabIndex = at === index ? 0 : -1;
      item.setAttribute(state, at === index);
    });
    items[index].focus();
    choose(index);
  };
  items.forEach((item, index) => {
    item.tabIndex = index ? -1 : 0;
    item.onclick = () => select(index);
    item.onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1, Enter: 0, " ": 0 }[event.key];
      if (step === undefined) return;
      event.preventDefault();
      select((index + step + items.length) % items.length);
    };
  });
}
