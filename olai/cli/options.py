"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

RecipeName = Annotated[
    str | None,
    Argument(metavar="RECIPE", help="A .toml file, or a built-in name such as kural.", show_default=False),
]
Model = Annotated[
    str,
    Argument(metavar="MODEL", help="kural (its champion), kural@alias, kural/3, base:english, or an exported folder."),
]
ModelName = Annotated[str, Argument(metavar="NAME", help="A registered model, such as kural.")]
Sources = Annotated[
    list[str] | None,
    Option("--source", metavar="S", help="A file, folder, glob, archive or URL, in place of the recipe's. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe, such as training.seconds=30. Repeatable."),
]
Variants = Annotated[
    list[str] | None,
    Option("--variant", metavar="V", help="Only this variant of the recipe. Repeatable."),
]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The registered model, in place of the recipe's.")]
Label = Annotated[str | None, Option(help="For a one-to-many variant: such as a chapter or a package.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Verbose = Annotated[bool, Option("--verbose", help="Show the logs of Prefect, MLflow and TensorFlow.")]
