import { $, element, latest, post } from "./shared.js";

const SCORE_DELAY = 120;
const REWRITE_DELAY = 300;
let offered = null;
let marked = { text: "", spans: [] };

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function spliced(text, stretches, render) {
  const parts = [];
  let done = 0;
  for (const stretch of stretches) {
    parts.push(text.slice(done, stretch.start_utf16), ...render(text.slice(stretch.start_utf16, stretch.end_utf16), stretch));
    done = stretch.end_utf16;
  }
  return [...parts, text.slice(done)];
}

/** Marks ahead of the first change stay while the new text is scored, so that they do not flicker. */
function underline(text) {
  const spans = marked.spans.filter((span) => text.startsWith(marked.text.slice(0, span.end_utf16)));
  $("marks").replaceChildren(...spliced(text, spans, (words) => [element("mark", words)]), "\n");
}

function verdict({ toxicity, toxic, labels, supported, language }) {
  const kinds = Object.keys(labels).filter((name) => toxic && labels[name] >= 0.5);
  const notes = [toxic ? "Likely to offend" : "Reads as civil", `toxicity ${Math.round(toxicity * 100)}%`, ...kinds];
  if (!supported) notes.push(`only a rough guide in this language (${language})`);
  return notes.join(" · ").replaceAll("_", " ");
}

function offer(rewrite) {
  offered = rewrite?.status === "rewritten" ? rewrite : null;
  $("suggestion").hidden = !offered;
  $("declined").hidden = rewrite?.status !== "declined";
  $("reason").textContent = rewrite?.reason?.replace(/^./, (first) => first.toUpperCase()) ?? "";
  if (!offered) return;
  const change = (old, edit) => [old && element("del", old), edit.replacement && element("ins", edit.replacement)];
  $("diff").replaceChildren(...spliced(offered.text, offered.edits, change));
}

export const review = latest(async (signal) => {
  const text = $("draft").value;
  underline(text);
  offer(null);
  if (!text.trim()) {
    $("meter").value = 0;
    $("verdict").textContent = "";
    return;
  }
  await pause(SCORE_DELAY);
  marked = await (await post("score", { text }, signal)).json();
  underline(text);
  $("meter").value = marked.toxicity;
  $("verdict").textContent = verdict(marked);
  if (!marked.toxic) return;
  await pause(REWRITE_DELAY);
  offer(await (await post("rewrite", { text }, signal)).json());
});

function accept() {
  if (!offered) return;
  $("draft").focus();
  $("draft").select();
  document.execCommand("insertText", false, offered.output); // unlike setting the value, this can be undone
}

$("draft").oninput = () => review();
$("accept").onclick = accept;
$("draft").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) accept();
};
review();
