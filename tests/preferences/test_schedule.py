from hypothesis import given
from hypothesis import strategies as st

from rlhp.config.modes import Mode
from rlhp.config.settings import Settings
from rlhp.core.labels import Counts
from rlhp.runs.wiring.plan import first_plan


def plan_for(mode=Mode.PREFERENCES, loaded=0, exploration=0, **values):
    return first_plan(Settings.from_flat(values, mode=mode), loaded, exploration)


def after(labels):
    return Counts(labels, labels, labels, labels)


def test_rounds_are_equal_and_denser_early():
    plan = plan_for(n_prefs=100, n_rounds=2, million_timesteps=0.1, round_spacing=2)
    assert [plan.due(step) for step in (0, 19_999, 20_000, 79_999, 80_000)] == [10, 10, 55, 55, 100]


def test_loaded_labels_count_towards_the_initial_ones_only():
    plan = plan_for(loaded=25, n_prefs=100, n_initial_prefs=30)
    assert (plan.due(0), plan.n_prefs) == (5, 100)
    assert plan_for(Mode.GATHER, loaded=25, n_initial_prefs=30).n_prefs == 5


def test_skips_alone_do_not_start_the_policy():
    assert plan_for(n_prefs=100).clearance(Counts(10, 10, 10, 0)).steps == 0


def test_after_exploration_the_ensemble_still_waits_for_all_the_initial_labels():
    plan = plan_for(exploration=1000, n_prefs=100, million_timesteps=0.1)
    assert [plan.due(step) for step in (999, 1000)] == [0, 10]
    assert plan.clearance(after(9)).steps == 0 and plan.clearance(after(10)).steps > 1000
    assert plan.replanned(120, 100_000, labels=0, steps=500, max_rounds=20).due(999) == 0


plans = st.builds(
    plan_for,
    n_prefs=st.integers(1, 120),
    initial_share=st.floats(0.01, 1),
    n_rounds=st.integers(1, 30),
    million_timesteps=st.floats(1e-6, 1),
    label_span=st.floats(0.01, 1),
    round_spacing=st.floats(0.3, 4),
    policy_lead=st.floats(0.01, 3),
)


def assert_nobody_waits_for_ever(plan, labels):
    for count in range(max(labels, 1), plan.n_prefs):
        clearance = plan.clearance(after(count))
        assert not clearance.final
        assert plan.due(min(clearance.steps, plan.total_steps)) > count
        assert plan.clearance(after(count + 1)).steps >= min(clearance.steps, plan.total_steps)
    assert plan.clearance(after(plan.n_prefs)).final


@given(plans)
def test_the_policy_can_always_reach_the_next_round(plan):
    assert plan.due(0) > 0
    assert_nobody_waits_for_ever(plan, 0)


@given(plans, st.floats(0, 1), st.integers(1, 100), st.floats(0, 1))
def test_and_also_after_a_new_plan(plan, answered, more, elapsed):
    labels, steps = round(answered * plan.n_prefs), round(elapsed * plan.total_steps)
    new = plan.replanned(plan.n_prefs + more, 2 * plan.total_steps, labels, steps, 20)
    assert new.due(steps) > labels
    assert_nobody_waits_for_ever(new, labels)


def test_the_policy_stays_within_its_lead():
    plan = plan_for(n_prefs=100, n_rounds=9, million_timesteps=0.1, label_span=0.9, round_spacing=1)
    assert [plan.clearance(after(n)).steps // 1000 for n in (9, 10, 15, 20, 99, 100)] == [0, 15, 20, 25, 95, 100]


def test_the_papers_rate_halves_by_the_decays_step():
    """With a rate ∝ 1 / (steps + 1000), as many labels come by step 1,000 as from there to 3,000."""
    plan = plan_for(n_prefs=100, n_rounds=2, million_timesteps=0.003, label_span=1, label_decay_million_timesteps=0.001)
    assert [plan.due(step) for step in (0, 990, 1001, 2990, 3000)] == [10, 10, 55, 55, 100]
