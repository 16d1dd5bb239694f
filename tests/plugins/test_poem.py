import posehub
from posehub import skeleton, testing


def test_poem_matches_upper_body_without_hips():
    people = testing.sample_people()[0][:3].drop_optional_fields()
    upper, lifter, poem = (
        people.mask_joints([j for j in range(19) if j not in skeleton.LEGS]),
        posehub.lifter("none"),
        posehub.matcher("poem"),
    )
    distances = poem.distances(poem.embed(upper, lifter.lift(upper)), poem.embed(people, lifter.lift(people)))
    assert distances.argmin(1).tolist() == [0, 1, 2]
