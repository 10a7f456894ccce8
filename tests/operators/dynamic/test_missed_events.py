import time

from kubewright.operators.dynamic.ha.missed_events import MissedEvents


def thing(uid, selected=True):
    return {"metadata": {"uid": uid}, "selected": selected}


def journal(seconds=60):
    return MissedEvents(lambda obj: obj["selected"], seconds)


def test_an_object_that_came_and_went_is_new_only_if_the_old_leader_cannot_have_seen_it_off():
    kept, brief, staying = journal(), thing("brief"), thing("staying")
    before = time.monotonic()
    for old, new in [(None, brief), (None, staying), (brief, None)]:
        kept.saw(old, new, False)
    assert list(kept.missed(before)) == [(None, brief), (brief, None), (None, staying)]
    assert list(kept.missed(time.monotonic() + 1)) == [(brief, None), (None, staying)]


def test_entering_the_selector_is_coming_but_leaving_it_or_being_listed_is_nothing():
    kept = journal()
    kept.saw(None, thing("listed"), True)
    kept.saw(thing("enters", False), thing("enters"), False)
    kept.saw(None, thing("leaves"), False)
    kept.saw(thing("leaves"), thing("leaves", False), False)
    kept.saw(thing("leaves", False), None, False)
    assert list(kept.missed(0)) == [(None, thing("enters"))]


def test_old_entries_are_dropped():
    kept = journal(seconds=-1)
    for uid in "abc":
        kept.saw(None, thing(uid), False)
    assert list(kept.missed(0)) == [(None, thing("c"))]
