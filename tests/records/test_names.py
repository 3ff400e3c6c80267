import pytest

from scheduler.records.names import may_be_one_name


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Geeta Kamble", "Gita Kamble"),
        ("Laxmi", "Lakshmi Yadav"),
        ("Pooja Shinde", "SHINDE PUJA"),
        ("Savitha", "Sawita"),
        ("Anitabai More", "Smt. Aneeta More"),
        ("Jyoti", "Jyothi"),
        ("Suman", "Sumanaa"),
        ("गीता कांबळे", "Gita Kamble"),
    ],
)
def test_spellings_of_one_name(one, other):
    assert may_be_one_name(one, other) and may_be_one_name(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [("Sita Devi", "Gita Devi"), ("Asha", "Usha"), ("Anita", "Sunita"), ("Mother 1", "Mother 11"), ("सीता", "गीता")],
)
def test_sisters_are_not_one(one, other):
    assert not may_be_one_name(one, other)
