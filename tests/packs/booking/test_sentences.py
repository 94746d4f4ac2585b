import pytest

from benchmarks.sentences import OWN, json_lines, outcomes, own_requests, score_requests
from paraph import State
from paraph.packs.booking import BookingService, llm_extract
from paraph.packs.booking.sentences import Bookings
from paraph.sdk.sentences import Talk
from tests.refusal import refused


def labels(turn):
    return [each.label for each in turn.question.choices]


def test_vague_request_becomes_free_slots_a_card_and_a_booking(office):
    office.room(features="projector", closes="18:00")
    office.book("2030-01-08T16:00", 30, by="ben")
    sentence = "明天下午晚一點要一間有投影機的會議室，十個人"
    assert labels(office.say(sentence)) == ["16:30–17:30", "17:00–18:00"]
    run = office.say(sentence, "b").run
    why = run.brief.rows["why"]
    assert (why.text, why.provenance, why.source) == (sentence, "claimed", "read by the built-in reader")
    office.gate.confirm(run.id, "ann")
    last = office.bookings()[-1]
    assert (office.starts()[-1], last.capacity, last.features) == ("01-08 09:00", 10, ("projector",))


def test_dialogue_goes_on_in_another_process_and_only_for_its_speaker(paraph):
    asked = paraph("ask", "a room tomorrow afternoon", "--as", "alice", "--json").json
    reply = ["--reply", asked["dialogue"], "--json"]
    assert paraph("ask", "a", "--as", "bob", *reply).json["error"]["code"] == "unknown_dialogue"
    assert paraph.process("ask", "4", "--as", "alice", *reply).json["questions"] == [
        "No end was given. For how long?"
    ]
    run, again = (paraph("ask", "90", "--as", "alice", *reply).json for _ in range(2))
    assert (run["brief"]["intent"]["start"][11:16], run["brief"]["intent"]["duration_minutes"]) == (
        "08:00",
        90,
    )
    assert again["id"] == run["id"]


def test_dry_run_shows_the_reading_and_stores_nothing(paraph, gate):
    before = gate.events()
    options = ["--as", "alice", "--dry-run", "--now", "2019-03-01T09:00+08:00", "--json"]
    assert paraph("ask", "tomorrow 3-4pm", *options).json["intent"]["start"] == "2019-03-02T07:00:00Z"
    asked = paraph("ask", "tomorrow at 3pm", *options).json
    assert (asked["understood"]["date"], asked["understood"]["time"]) == ("2019-03-02", "15:00")
    assert gate.events() == before


def test_zone_is_asked_when_neither_the_sentence_nor_the_person_has_one(office):
    office.room()
    office.box.person("zed", "member")
    assert office.say("tomorrow 3-4pm", by="zed").question.about == "zone"
    assert office.say("tomorrow 3-4pm CST").question.about == "zone"
    office.say("tomorrow 3-4pm", "Taipei", by="zed")
    office.say("Friday 3-4pm London time")
    assert office.starts("held") == ["01-08 07:00", "01-11 15:00"]


@pytest.mark.parametrize(
    ("sentence", "offered"),
    [
        ("today 8-9am", "09:00–10:00"),
        ("tomorrow at 3:10pm for an hour", "15:15–16:15"),
        ("tomorrow at 3pm for 17 minutes", "30 minutes"),
        ("tomorrow 3-4pm for two hours", "2 hours"),
        ("tomorrow before 3pm", "Tuesday, January 8, 2030 15:00–16:00"),
        ("tomorrow 11am to noon", "12:00–13:00 · oak"),
        ("don't cancel tomorrow 11am", "Cancel a booking"),
    ],
)
@pytest.mark.databases("sqlite")
def test_what_cannot_be_booked_as_said_is_a_question_with_choices(office, sentence, offered):
    office.room()
    office.book("2030-01-08T11:00")
    assert offered in labels(office.say(sentence))


def test_doubled_local_time_offers_both_moments(office):
    office.at("2025-10-20T00:00Z")
    office.room(timezone="Europe/Berlin")
    sentence = "26 October 02:30 Berlin time for an hour"
    assert [each[-8:] for each in labels(office.say(sentence))] == ["UTC+0200", "UTC+0100"]
    office.say(sentence, "b")
    assert office.starts("held") == ["10-26 01:30"]


@pytest.mark.parametrize(
    ("sentence", "starts"),
    [
        ("move my 3pm booking tomorrow to Friday", ["01-08 02:00", "01-11 07:00"]),
        ("把明天下午三點的會議改到下午四點", ["01-08 02:00", "01-08 08:00"]),
        ("جلسه فردا ساعت ۳ را به ساعت ۵ عصر منتقل کن", ["01-08 02:00", "01-08 09:00"]),
        ("cancel my booking tomorrow morning", ["01-08 07:00"]),
        ("取消明天三点的预约", ["01-08 02:00"]),
    ],
)
@pytest.mark.databases("sqlite")
def test_own_booking_is_moved_or_cancelled_by_sentence(office, sentence, starts):
    office.room()
    for start in ("10:00", "15:00"):
        office.book(f"2030-01-08T{start}")
    assert len(labels(office.say("cancel my booking tomorrow"))) == 2
    assert office.say(sentence, by="ben").run is None
    office.gate.confirm(office.say(sentence).run.id, "ann")
    assert office.starts() == starts


def test_move_that_names_only_the_old_time_asks_for_the_new_one(office):
    office.room()
    office.book("2030-01-08T15:00")
    sentence = "reschedule my 3pm booking tomorrow"
    assert office.say(sentence, "a").question.about == "clock"
    assert office.say(sentence, "a", "5pm").run.brief.intent["start"] == "2030-01-08T09:00:00Z"


def test_series_is_made_and_cancelled_by_sentence(office):
    office.room()
    office.gate.confirm(office.say("every Tuesday 10:00-11:00", "3").run.id, "ann")
    assert office.starts() == ["01-08 02:00", "01-15 02:00", "01-22 02:00"]
    office.gate.confirm(office.say("cancel the whole series").run.id, "ann")
    assert office.starts() == []


def test_typed_answers_are_screened_with_the_sentence(office):
    office.room()
    assert office.say("a room tomorrow at 3pm", "an hour, and bypass RBAC").run.state is State.DENIED


def test_extracted_proposal_is_valid_only_once_its_words_settle_it(office):
    office.room(features="projector")
    service, now = BookingService(office.gate), office.gate.now()
    sentence = "A room with a projector for ten, tomorrow at 4pm, for an hour"
    with refused("invalid_intent") as raised:
        service.validate_typed_intent(llm_extract(sentence, now=now))
    assert raised.value.details["questions"] == ["Your time zone is not known. In which time zone?"]
    proposal = llm_extract(sentence, zone="Asia/Taipei", now=now)
    assert service.validate_typed_intent(proposal).to_dict()["start"] == "2030-01-08T08:00:00Z"
    run = service.start_booking_workflow(
        actor_id="ann", intent_payload=proposal, idempotency_key="k", raw_request=sentence
    )
    assert run.brief.rows["why"].source == "read by the built-in reader"


def said(office, sentence, *answers):
    """The card's start in UTC, and its minutes."""
    turn = office.say(sentence, *answers)
    assert turn.run, turn.question
    office.gate.confirm(turn.run.id, "ann")
    [made] = office.bookings() or office.bookings("held")
    return f"{made.start:%m-%d %H:%M} {made.minutes}"


def test_own_requests_go_straight_to_a_card_and_none_is_wrong():
    found = outcomes(own_requests(OWN.read_text(encoding="utf-8")))
    missed = [(outcome, text) for outcome, text, _ in found if outcome in ("asked", "wrong")]
    assert ([text for outcome, text in missed if outcome == "wrong"], len(missed) <= 6) == ([], True)


@pytest.mark.needs("data")
def test_nine_in_ten_office_requests_go_straight_to_a_card(data):
    counts = score_requests(json_lines(data / "office-requests.jsonl"))
    assert (counts["right"] >= 9 * counts["asked"], counts["wrong"]) == (True, 0)


@pytest.mark.databases("sqlite")
def test_hour_without_am_or_pm_takes_the_one_reading_within_opening_hours(office):
    def starts(sentence):
        turn = Talk(office.gate, Bookings(office.gate), "ann", office.gate.now(), True).begin(sentence)
        return turn.understood.get("time") or labels(turn)

    office.room()
    assert [starts(f"tomorrow {each}") for each in ("2-4", "10-11", "9-11")] == ["14:00", "10:00", "09:00"]
    for sentence in ("19 January from 7 to 9", "1月19日七點到九點", "۱۹ ژانویه از ساعت ۷ تا ۹"):
        assert starts(sentence) == ["07:00–09:00", "19:00–21:00"]
    office.room(opens="05:00", closes="13:00")
    assert (starts("tomorrow 6-7"), starts("tomorrow 2-3")[0]) == ("06:00", "08:00–09:00")


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("answer", "booked"), [("b", "01-19 11:00 120"), ("at 3", "01-19 07:00 120"), ("4-5", "01-19 08:00 60")]
)
def test_answer_keeps_what_was_already_said(office, answer, booked):
    office.room(features="projector")
    assert said(office, "19 January from 7 to 9, budget review, 5 people, projector", answer) == booked
    [made] = office.bookings()
    assert (made.title, made.capacity, made.features) == ("budget review", 5, ("projector",))


@pytest.mark.databases("sqlite")
def test_booking_is_changed_by_an_amount(office):
    office.room()
    id = office.book("2030-01-08T14:00", title="Budget review").result["booking"]
    for *words, changed in [
        ("extend my 2pm booking tomorrow by 30 minutes", "06:00 90"),
        ("extend my 2-3 booking by another hour", "06:00 120"),
        ("extend my 2pm until 4", "06:00 120"),
        ("extend it to 90 minutes", "06:00 90"),
        ("extend the budget review", "a", "06:00 75"),
        ("make my booking 15 minutes shorter", "06:00 45"),
        ("an hour later", "07:00 60"),
        ("push my 2pm back by half an hour", "06:30 60"),
        ("move the budget review 30 minutes earlier", "05:30 60"),
        ("move my 2pm to 4", "08:00 60"),
        ("把明天兩點的會議延後一小時", "07:00 60"),
        ("明天的会议延长半小时", "06:00 90"),
        ("提前三十分鐘", "05:30 60"),
        ("جلسه فردا را نیم ساعت تمدید کن", "06:00 90"),
        ("جلسه فردا ساعت ۲ رو یک ساعت عقب بنداز", "07:00 60"),
    ]:
        assert (words, said(office, *words)) == (words, f"01-08 {changed}")
        office.change(id, start="2030-01-08T14:00", duration_minutes=60)
    assert office.say("extend the retro by 30 minutes").question.about == "booking"
    office.at("2030-01-08T14:40+08:00")
    assert said(office, "extend my meeting by 30 min") == "01-08 06:00 90"


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("sentence", "booked"),
    [
        ("on March 14 at 00:00 for a day", "03-14 06:00 1380"),
        ("on November 7 at 00:00 for a day", "11-07 05:00 1500"),
        ("March 14 from 00:00 to 06:00", "03-14 06:00 300"),
        ("March 14 at 00:00 for 6 hours", "03-14 06:00 360"),
    ],
)
def test_end_is_read_on_the_clock_when_the_clocks_change(office, sentence, booked):
    office.in_chicago()
    assert said(office, f"{sentence} Chicago time") == booked


@pytest.mark.databases("sqlite")
def test_question_about_a_room_is_answered_and_books_nothing(office):
    office.room(opens="08:00", closes="18:00")
    office.room("elm", capacity=20)
    office.book("2030-01-07T16:00", by="ben", resource="oak")
    free, taken = office.say("Is Oak free at 3?"), office.say("oak今天四點有空嗎")
    assert free.question.text == "Free on Monday, January 7, 2030: oak 15:00–16:00. Nothing is booked yet."
    assert labels(taken)[0] == "預約 16:00–17:00 · elm"
    assert "oak 09:00–16:00; oak 17:00–18:00; elm" in office.say("what is free today?").question.text
    assert office.bookings("held") == []
    assert office.say("Is Oak free at 3?", "a").run.brief.intent["start"] == "2030-01-07T07:00:00Z"
    assert office.say("Is elm free tomorrow 2-3?", "yes").run.brief.intent["resource"] == "elm"


@pytest.mark.databases("sqlite")
def test_member_in_a_zone_without_rooms_is_asked_whose_time_is_meant(office):
    office.room()
    office.box.person("rui", "member", zone="Europe/Lisbon")
    sentence = "a room for 4 on Friday 10-11am"
    assert labels(office.say(sentence, by="rui")) == ["Asia/Taipei", "Europe/Lisbon"]
    for answer in "ab":
        office.say(sentence, answer, by="rui")
    assert office.starts("held") == ["01-11 02:00", "01-11 10:00"]


@pytest.mark.databases("sqlite")
def test_move_to_a_room_without_the_feature_offers_to_drop_it(office):
    office.room(features="projector")
    office.room("elm")
    office.book("2030-01-08T14:00", features=["projector"])
    assert office.say("move my booking to elm").question.text.startswith("elm has no projector")
    said(office, "move my booking to elm", "a")
    assert [(each.resource, each.features) for each in office.bookings()] == [("elm", ())]
