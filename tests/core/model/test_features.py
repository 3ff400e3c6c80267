import numpy as np

from scheduler.core.model import features
from scheduler.core.model.history import HISTORY, Feature, FeatureRole


def test_features_have_distinct_names_and_only_the_effects_have_a_prior():
    assert len({feature.name for feature in HISTORY}) == len(HISTORY)
    assert all(feature.role is FeatureRole.EFFECT for feature in HISTORY if feature.answering_prior)


def test_a_feature_added_at_the_end_reaches_the_effect_by_its_role(site, monkeypatch):
    added = Feature(name="left", meaning="", value=lambda h: h.weeks_left, role=FeatureRole.EFFECT, answering_prior=0.7)
    monkeypatch.setattr(features, "HISTORY", (*HISTORY, added))
    cohort = site.cohort()
    made = features.Features(cohort)
    mothers = np.flatnonzero(cohort.enrolled)
    columns = made.effect_columns.values(made.at(mothers, 0))
    (place,) = np.flatnonzero(made.effect_columns.answering_prior == 0.7)
    np.testing.assert_array_equal(columns[:, place], cohort.weeks_left[mothers])
