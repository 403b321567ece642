"""What users' programs are written against. Lines may be added to the list, and none may leave."""

import inspect
from dataclasses import fields

import typer
from support import FIXTURES, fruit, mixed_fruit, small_classifier

import tiercnn
from tiercnn.cli.main import application
from tiercnn.integrations.server import create_app
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import read_model

MODEL = FIXTURES / "v1-two-tiers.tiercnn"


def call(name, function):
    signature = inspect.signature(function)
    plain = [x.replace(annotation=x.empty) for x in signature.parameters.values()]
    return f"{name}{inspect.Signature(plain)}"


def python_names():
    for name in tiercnn.__all__:
        found = getattr(tiercnn, name)
        yield name if found is tiercnn.TiercnnError else call(name, found)
    regressor = tiercnn.TextRegressor(vectors="random", epochs=1).fit(fruit(30)[0], range(30))
    classifier = small_classifier(epochs=1).fit(*mixed_fruit(30))  # which has every method
    for thing in (classifier, regressor, tiercnn.load(MODEL)):
        ours = [kind for kind in type(thing).__mro__ if kind.__module__.startswith("tiercnn")]
        # scikit-learn adds the set_*_request methods, and vouches for them.
        names = [
            x for part in (*ours, thing) for x in vars(part) if not x.startswith(("_", "set_"))
        ]
        for name in sorted(set(names)):
            member, full = getattr(thing, name), f"{type(thing).__name__}.{name}"
            yield call(full, member) if callable(member) else full


def flags(command, name):
    for parameter in command.params:
        for spelling in [*parameter.opts, *parameter.secondary_opts]:
            shown = spelling if spelling.startswith("-") else parameter.metavar or spelling
            yield f"{name} {shown}"
    for inner, each in sorted(getattr(command, "commands", {}).items()):
        yield from flags(each, f"{name} {inner}")


def routes():
    served = create_app(read_model(MODEL), 1)
    for route in served.routes:
        yield from (f"{method} {route.path}" for method in sorted(route.methods))
    described = served.openapi()
    for path, methods in described["paths"].items():
        if body := methods.get("post", {}).get("requestBody"):
            name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            for key in described["components"]["schemas"][name]["properties"]:
                yield f"POST {path} {key}"


def surface():
    return [
        *python_names(),
        *(f"setting {setting.name}" for setting in fields(Settings)),
        *flags(typer.main.get_command(application()), "tiercnn"),
        *routes(),
    ]


def test_the_public_names_flags_and_routes_are_those_listed():
    listed = (FIXTURES / "public-surface.txt").read_text(encoding="utf-8").splitlines()
    assert sorted(surface()) == sorted(listed)
