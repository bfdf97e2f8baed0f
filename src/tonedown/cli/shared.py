"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Text = Annotated[str | None, Argument(help="With no text, each line of standard input is one.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1 or mps.  [default: the fastest there is]")]
Precision = Annotated[str | None, Option(help="float32, bfloat16 or int8.  [default: what the hardware suits]")]
Threshold = Annotated[float, Option(help="The toxicity from which a text counts as toxic.")]

Table = Annotated[Path, Argument(help="A table, a folder or glob of them, or hf:DATASET:SPLIT.")]
Column = Annotated[str | None, Option(help="The column of texts, if it has no usual name.")]
References = Annotated[list[str] | None, Option("--reference", help="A column of civil references. Repeatable.")]
Label = Annotated[str | None, Option(help="The column of labels (0 to 1), if it has no usual name.")]
Encoding = Annotated[str, Option(help="Of the files that are read.")]

Check = Annotated[bool, Option(help="--no-check returns whatever the model decodes, as in the paper.")]
Decoding = Annotated[str, Option(help="greedy, beam or beam-longest.")]
Beams = Annotated[int, Option(help="The width of a beam search.")]

Input = Annotated[Path | None, Option("--input", "-i", help="A table or text file, or a folder or glob of them.")]
Output = Annotated[Path | None, Option("--out", "-o", help="The input with added columns. A stopped job resumes.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Ray = Annotated[str | None, Option(help="Run on the Ray cluster at this address; the output is a folder of shards.")]

PackOut = Annotated[Path, Option("--out", "-o", help="A new folder for the pack.")]
Prompts = Annotated[Path, Argument(help="A table or text file of prompts.")]
Senses = Annotated[str, Option(help="A graft or a Backpack: a shipped name, a folder or a Hub id.")]
MovedSenses = Annotated[str | None, Option(help="The edit's graft or Backpack, if it has moved.")]
Chat = Annotated[bool | None, Option(help="Send prompts as a user's turn.  [default: if there is a chat template]")]
Featuriser = Annotated[str, Option(help="The causal model whose last state MAUVE compares.")]
