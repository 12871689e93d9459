import pytest
from pydantic import Field, PositiveFloat

from refsep.evaluation.config import Config, load_config
from refsep.utils.errors import InputError


class SolverConfig(Config):
    ridge: PositiveFloat
    shape: tuple[int, int] = (8, 8)
    outer_iterations: int = Field(6, alias="rounds")
    name: str = ""


@pytest.fixture
def load(tmp_path):
    def load_solver_config(text):
        path = tmp_path / "params.yaml"
        path.write_text(f"methods:\n  solver: {text}\n")
        return load_config("methods.solver", SolverConfig, path)

    return load_solver_config


def test_load_config_reads_yaml_1_2(load):
    config = load("{ridge: 1e-5, shape: [2, 010], rounds: 3, name: no}")
    assert config == SolverConfig(ridge=0.00001, shape=(2, 10), rounds=3, name="no")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}", "methods.solver.ridge: Field required"),
        ("{ridge: -1}", "methods.solver.ridge: .*greater than 0, got -1"),
        ("{ridge: .nan}", "methods.solver.ridge: "),
        ("{ridge: '1'}", "methods.solver.ridge: .*number, got '1'"),
        ("{ridge: 1, rounds: true}", "methods.solver.rounds: .*integer, got True"),
        ("{ridge: 1, shape: [2, 2.5]}", "methods.solver.shape.1: "),
        ("{ridge: 1, rigde: 1}", "methods.solver.rigde: Extra"),
        ("{ridge: 1, ridge: 2}", "duplicate key"),
        ("{ridge: 1", "cannot read .*params.yaml"),
    ],
)
def test_load_config_error_names_the_key(load, text, expected):
    with pytest.raises(InputError, match=expected):
        load(text)


def test_load_config_reports_a_missing_section(tmp_path):
    (tmp_path / "params.yaml").write_text("methods: 3")
    with pytest.raises(InputError, match="methods.solver: the key is missing"):
        load_config("methods.solver", SolverConfig, tmp_path / "params.yaml")
