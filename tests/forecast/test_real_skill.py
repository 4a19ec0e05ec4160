import pytest
from series import METERS, ocean_model_hindcast, real_hindcast

# RMSE in m/s of climatology, persistence and an EOF autoregression, from separate implementations.
REFERENCE = {
    "vitoria": (0.214, 0.202, 0.153),
    "dongji": (0.409, 0.576, 0.274),
    "malta": (0.184, 0.198, 0.156),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_hybrid_leads_on_real_records(data, name):
    _, skill = real_hindcast(data, name)
    climatology, persistence, autoregression = REFERENCE[name]
    assert skill.rmse("climatology") == pytest.approx(climatology, rel=0.02)
    assert skill.rmse("persistence") == pytest.approx(persistence, rel=0.02)
    assert skill.rmse("eof-ar") == pytest.approx(autoregression, rel=0.04)
    assert skill.rmse("hybrid") < 0.98 * autoregression
    assert (skill.by_lead("hybrid") <= skill.by_lead("persistence")).all()
    assert 0.85 <= skill.coverage <= 0.95


def test_combined_beats_both_its_parts_with_real_roms_runs(data):
    skills = [ocean_model_hindcast(data, meter)[1] for meter in METERS]
    assert [s.rmse("roms") for s in skills] == pytest.approx([0.212, 0.410, 0.317], rel=0.01)
    ratios = [s.rmse("combined") / min(s.rmse("hybrid"), s.rmse("roms")) for s in skills]
    assert max(ratios) < 1 and sum(ratios) / len(ratios) < 0.81
    assert 0.87 <= sum(s.within.sum() for s in skills) / sum(s.count.sum() for s in skills) <= 0.93
