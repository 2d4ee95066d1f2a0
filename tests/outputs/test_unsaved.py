from roadwatch.outputs.hub.unsaved import MAX_CHARACTERS, SAVING_SECONDS, UnsavedAlerts


def test_an_alert_is_kept_until_the_broker_has_outlived_its_saving():
    unsaved = UnsavedAlerts()
    unsaved.note_answer(["first"], 0)
    unsaved.note_answer(["second"], SAVING_SECONDS - 1)
    unsaved.note_answer([], SAVING_SECONDS + 1)
    assert unsaved.to_send_again(9000) == ["second"]
    unsaved.note_answer([], 9001)  # the long outage is not time in which the broker saved
    assert unsaved.to_send_again(9002) == ["second"]


def test_the_oldest_make_room():
    unsaved, lines = UnsavedAlerts(), [letter * (MAX_CHARACTERS // 2) for letter in "abc"]
    unsaved.note_answer([*lines, lines[2]], 0)
    assert unsaved.to_send_again(1) == lines[1:]
