"""Write a run's policy as one file that needs no drlrun: a batch of raw observations in, the env's greedy actions out.

The file is kept only if it gives the same actions as the policy, on observations from the env.

examples:
  drlrun export RUN --out policy.pt2     torch.export.load("policy.pt2").module()(observations)
  drlrun export RUN --out policy.onnx    for any ONNX runtime
"""

from pathlib import Path

from drlrun.cli import importing
from drlrun.cli.outputs import new_file
from drlrun.cli.policy_options import parse, policy_parser
from drlrun.core.text import printable


def main(argv: list[str]) -> int:
    parser = policy_parser("export", __doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .pt2 or .onnx file to write")
    arguments = parse(parser, argv)

    with new_file(arguments.out, [".pt2", ".onnx"], arguments.overwrite) as draft:
        with importing():
            from drlrun.tools.export import export
            from drlrun.tools.playback import Playback

        inputs, outputs = export(Playback(arguments.run, arguments.best), draft)

    path = printable(str(arguments.out), 1000)
    print(f"Wrote {path}, which gave the policy's actions on {len(outputs['actions']):,} observations from the env")
    for role, arrays in (("Input ", inputs), ("Output", outputs)):
        for name, array in arrays.items():
            print(f"{role} {printable(name)}: {array.dtype} [{', '.join(['batch', *map(str, array.shape[1:])])}]")
    return 0
