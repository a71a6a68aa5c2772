"""The model checker Storm, on models in the PRISM language, with Eigen's direct solver, which is quickest here."""

import tempfile

import stormpy
from jobs import RATIONAL_ROWS, chance_of_a_win, square
from racing import Estimate


def answer(numbers, source, question):
    """The model, and the value of the question at its start."""
    with tempfile.NamedTemporaryFile("w") as file:
        print("dtmc", source, file=file, flush=True)
        program = stormpy.parse_prism_program(file.name)
    properties = stormpy.parse_properties(question, program)
    model = stormpy.build_model[numbers](program, properties)
    settings = stormpy.environments.default(model)
    settings.solver().set_linear_equation_solver_type(stormpy.environments.EquationSolverType.EIGEN)
    result = stormpy.model_checking(model, properties[0], only_initial_states=True, environment=settings)
    return model, result.get_value(model.initial_states[0])


def rational_law(seed):
    rules = [
        f"[] x={state} -> " + " + ".join(f"{p}:(x'={to})" for to, p in enumerate(row)) + ";"
        for state, row in enumerate(square(RATIONAL_ROWS, seed))
    ]
    source = f"module chain x: [0..{len(rules) - 1}]; {' '.join(rules)} endmodule"
    return Estimate(float(answer(stormpy.Rational, source, "LRA=? [x=0]")[1]))


def exact_ruin(numbers, declaration, goal):
    source = f"""{declaration};
        module game
            x: [0..{goal}] init {goal // 2};
            [] x>0 & x<{goal} -> p:(x'=x+1) + 1-p:(x'=x-1);
            [] x=0 | x={goal} -> true;
        endmodule"""
    return answer(numbers, source, f"P=? [F x={goal}]")


def rational_ruin(seed, goal=100):
    return Estimate(float(exact_ruin(stormpy.Rational, f"const double p = {chance_of_a_win(seed)}", goal)[1]))


def long_rational_ruin(seed):
    return rational_ruin(seed, 2000)


def symbolic_ruin(seed):
    model, formula = exact_ruin(stormpy.RationalFunction, "const double p", 100)
    (p,) = model.collect_probability_parameters()
    return Estimate(float(formula.evaluate({p: stormpy.RationalFunctionCoefficient(str(chance_of_a_win(seed)))})))


def grid(_):
    source = """
        formula inside = min(x, y) > -100 & max(x, y) < 100;
        module walk
            x: [-100..100] init 0;
            y: [-100..100] init 0;
            [] inside -> 0.25:(x'=x+1) + 0.25:(x'=x-1) + 0.25:(y'=y+1) + 0.25:(y'=y-1);
            [] !inside -> true;
        endmodule
        rewards true: 1; endrewards"""
    return Estimate(answer(float, source, "R=? [F !inside]")[1])
