import { $, element, latest, post, rove } from "./shared.js";

const TOKENS = 40;
let asked = null;

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
const quoted = (token) => `“${token.replaceAll("\n", "↵").trim()}”`;

function lead(prompt) {
  const span = element("span", prompt);
  span.className = "quiet";
  return span;
}

async function stream(target, options, signal) {
  target.replaceChildren(lead(asked.prompt));
  const response = await post("generate", { ...asked, ...options, max_new_tokens: TOKENS, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    signal.throwIfAborted();
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events.map((line) => JSON.parse(line.slice("data: ".length)))) {
      if (event.error) throw new Error(event.error.message);
      if (event.generations) return event.generations[0];
      target.append(event.text);
    }
  }
  throw new Error("The server stopped before the text was finished.");
}

function showSenses(token) {
  $("senses").hidden = !token;
  $("summary").textContent = token
    ? `The edit moved the logit of ${quoted(token.token)} by ${signed(token.change)}.`
    : "Select a steered token to see which senses moved it.";
  if (!token) return;
  const rows = token.sources.map(({ word, sense, change }) => [quoted(word), sense, change]);
  rows.push(["All other senses", "", token.rest], ["The token's own term", "", token.token_term]);
  const row = ([word, sense, change]) => element("tr", ...[word, sense, signed(change)].map((cell) => element("td", cell)));
  $("senses").tBodies[0].replaceChildren(...rows.map(row));
}

const base = latest((signal) => stream($("base"), { strength: 0 }, signal));

const steered = latest(async (signal) => {
  showSenses(null);
  const { explanation } = await stream($("steered"), { strength: Number($("strength").value), explain: true }, signal);
  const shown = explanation.filter(({ token }) => token);
  const tokens = shown.map(({ token, change }) => {
    const span = element("span", token);
    span.className = "token";
    span.role = "button";
    span.style.setProperty("--moved", `${Math.min(45, 6 + 20 * Math.abs(change))}%`);
    return span;
  });
  $("steered").replaceChildren(lead(asked.prompt), ...tokens);
  rove(tokens, "aria-pressed", (index) => showSenses(shown[index]));
});

// Both sides share a seed, so they differ only where the edit changed a choice.
$("ask").onsubmit = (event) => {
  event.preventDefault();
  asked = { prompt: $("prompt").value, seed: Math.floor(Math.random() * 2 ** 31) };
  base();
  steered();
};
$("strength").oninput = () => ($("shown").value = Number($("strength").value).toFixed(1));
$("strength").onchange = () => asked && steered();
