import pytest

from dedup_assets.matching.bands import candidate_probability, choose_bands


def test_the_s_curve_has_its_known_values():
    assert [round(100 * candidate_probability(each, 14, 8)) for each in (0.6, 0.7, 0.8)] == [21, 56, 92]


@pytest.mark.parametrize("percent", range(5, 101, 5))
@pytest.mark.parametrize("given", [{}, {"rows": 2}, {"bands": 100}])
def test_a_pair_at_the_threshold_is_almost_surely_a_candidate(percent, given):
    bands, rows = choose_bands(percent / 100, **given)
    assert candidate_probability(percent / 100, bands, rows) >= 0.99
    assert given.items() <= {"bands": bands, "rows": rows}.items()


def test_the_users_own_choice_stands():
    assert choose_bands(0.8, 9, 13) == (9, 13)
