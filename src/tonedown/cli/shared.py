"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Text = Annotated[str | None, Argument(help="With no text, each line of standard input is one.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1 or mps.  [default: the fastest there is]")]
Precision = Annotated[str | None, Option(help="float32, bfloat16 or int8.  [default: what the hardware suits]")]
Threshold = Annotated[float, Option(help="The toxicity from which a text counts as toxic.")]

Table = Annotated[Path, Argument(help="A .csv, .tsv, .jsonl or .parquet file with a header.")]
Column = Annotated[str | None, Option(help="The column of texts, if it has no usual name.")]
References = Annotated[list[str] | None, Option("--reference", help="A column of civil references. Repeatable.")]
Label = Annotated[str | None, Option(help="The column of labels (0 to 1), if it has no usual name.")]
Encoding = Annotated[str, Option(help="Of the files that are read.")]

Check = Annotated[bool, Option(help="--no-check returns whatever the model decodes, as in the paper.")]
Decoding = Annotated[str, Option(help="greedy, beam or beam-longest.")]
Beams = Annotated[int, Option(help="The width of a beam search.")]
