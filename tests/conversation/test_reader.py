"""The sentences and their readings here are model-made. Today is Wednesday 2027-03-10, 09:00 in Taipei."""

from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.sentences import score
from paraph.conversation.days import readings
from paraph.conversation.parts import Day
from paraph.conversation.reader import read
from paraph.conversation.vocabulary import TAGS, language, words
from paraph.conversation.when import settle

NOW = datetime.fromisoformat("2027-03-10T09:00+08:00")

# A sentence, then its day, time, minutes and people. "?" is open or not said.
READINGS = """
a room for 4 tomorrow 3-4:30pm | 03-11 15:00 90 4
Friday from 11 to 1pm, six people | 03-12 11:00 120 6
Tuesday next week at a quarter to 1 in the afternoon for an hour and a half | 03-16 12:45 90 ?
the day after tomorrow at three thirty pm for 45 mins | 03-12 15:30 45 ?
tomorrow afternoon at 2 for twenty-five guests, half an hour | 03-11 14:00 30 25
Monday the 15th, 10:00 to 11:30 | 03-15 10:00 90 ?
April 2nd at noon for 1.5 hours, party of 8 | 04-02 12:00 90 8
tonight at 10:30 in the first available room on the 2nd floor | 03-10 22:30 ? ?
in 3 days at 9.15am | 03-13 09:15 ? ?
in two hours for 30 minutes | 03-10 11:00 30 ?
25/3 at 14:00 | 03-25 14:00 ? ?
May I have a room on 5 May at 4 p.m.? | 05-05 16:00 ? ?
tomorrow at 3 15 pm | 03-11 ? ? ?
tomorrow 15h30 | ? ? ? ?
tomorrow at 3 for 2 hours | 03-11 ? 120 ?
tomorrow at 12 am | 03-11 ? ? ?
tomorrow 5 to 6pm | 03-11 17:00 60 ?
tomorrow five to six pm | 03-11 ? ? ?
tonight, a room for four, at 10 | 03-10 22:00 ? 4
tomorrow at 3pm or 4pm | ? ? ? ?
tomorrow morning at 3pm | 03-11 ? ? ?
a room for four in the afternoon tomorrow | 03-11 ? ? 4
next Friday at 3pm | ? 15:00 ? ?
Wednesday at 3pm | ? 15:00 ? ?
Friday the 15th at 3pm | ? 15:00 ? ?
4/5 at 3pm | ? 15:00 ? ?
March 8 at 3pm | ? 15:00 ? ?
February 30 at 3pm | ? 15:00 ? ?
next week at 3pm | ? 15:00 ? ?
a week from Friday at 3pm | ? ? ? ?
the Friday after next at 3pm | ? ? ? ?
the second Tuesday of April at 3pm | ? ? ? ?
the day before March 20 at 3pm | ? ? ? ?
nxt Friday at 3pm | ? 15:00 ? ?
not tomorrow at 3pm | ? ? ? ?
tomorrow before 3pm | ? ? ? ?
tomorrow until 3pm | ? ? ? ?
tomorrow at half three pm | ? ? ? ?
every other Friday at 3pm | 03-12 15:00 ? ?
every second Friday at 3pm | ? ? ? ?
明天下午晚一點要一間有投影機的會議室，十個人 | 03-11 ? ? 10
下下週二下午三點半到五點，6人 | 03-23 15:30 90 6
下周三上午10点，一个半小时，二十五个人 | 03-17 10:00 90 25
3月15號晚上7點一刻開會兩小時 | 03-15 19:15 120 ?
後天中午十二點半，半小時，5樓 | 03-12 12:30 30 ?
下個月5號早上九點四十五分 | 04-05 09:45 ? ?
這禮拜五１４：００～１５：３０ | 03-12 14:00 90 ?
大后天下午两点十个人 | 03-13 14:00 ? 10
明晚八點 | 03-11 20:00 ? ?
明天下午要涼一點的會議室 | 03-11 ? ? ?
明天三點 | 03-11 ? ? ?
明天晚上十二點 | 03-11 ? ? ?
明天下午三點前 | ? ? ? ?
明天下午三點多 | ? ? ? ?
明天下午三四點 | 03-11 ? ? ?
農曆三月五日下午三點 | ? ? ? ?
不要明天下午三點 | ? ? ? ?
فردا ساعت ۳ بعدازظهر برای ۱۰ نفر، یک ساعت و نیم | 03-11 15:00 90 10
سه‌شنبه هفته آینده ساعت ده و نیم صبح، دو ساعت | 03-16 10:30 120 ?
پس‌فردا ساعت یک ربع به سه بعد از ظهر، نیم ساعت | 03-12 14:45 30 ?
۲۵ اسفند از ساعت ۲ تا ۴ عصر، بیست و پنج نفر | 03-16 14:00 120 25
۱۴۰۶/۰۱/۱۵ ساعت ۱۴:۳۰ | 04-04 14:30 ? ?
يكشنبه ساعت ٩ صبح | 03-14 09:00 ? ?
امشب ساعت ۸ به مدت ۴۵ دقیقه | 03-10 20:00 45 ?
فردا ساعت ۳ | 03-11 ? ? ?
شب جمعه ساعت ۸ | ? ? ? ?
فردا قبل از ساعت ۳ عصر | ? ? ? ?
فردا ساعت ۳ عصر نمی‌توانم | ? ? ? ?
روز بیستم ساعت ۳ عصر | ? 15:00 ? ?
"""


@pytest.mark.parametrize(
    ("sentence", "reading"), [each.split(" | ") for each in READINGS.strip().splitlines()]
)
def test_sentence_is_read_or_left_open(sentence, reading):
    parts = read(sentence)
    when = settle(parts, "Asia/Taipei", NOW)
    clock = when.minute is not None and f"{when.minute // 60:02}:{when.minute % 60:02}"
    found = (
        when.day and f"{when.day:%m-%d}",
        clock,
        *(when.lengths or [0]),
        *([e.value for e in parts.people] or [0]),
    )
    assert " ".join(str(each or "?") for each in found) == reading


@pytest.mark.parametrize(
    ("said", "zone"),
    [
        ("3pm New York time", "America/New_York"),
        ("15:00 europe/berlin", "Europe/Berlin"),
        ("3pm UTC+8", "Etc/GMT-8"),
        ("台北时间下午三点", "Asia/Taipei"),
        ("ساعت ۳ عصر به وقت تهران", "Asia/Tehran"),
        *(
            (each, None)
            for each in ("3pm CST", "3pm AEST", "3pm Boston time", "3pm in Berlin", "悉尼時間下午三點")
        ),
    ],
)
def test_zone_is_named_or_in_doubt(said, zone):
    parts = read(said)
    assert (parts.zone, parts.zones_in_doubt is None) == (zone, zone is not None)


@pytest.mark.parametrize(
    ("year", "first"), [(1399, "2020-03-20"), (1403, "2024-03-20"), (1404, "2025-03-21")]
)
def test_solar_year_begins_at_nowruz(year, first):
    day = Day(year=year, month=1, day=1, calendars=["solar"])
    assert readings([day], date(2020, 1, 1)) == ([date.fromisoformat(first)], True)


def test_every_language_can_ask_every_question():
    assert len({frozenset(language(tag)["say"]) for tag in TAGS}) == 1


KINDS = {meaning.kind: text for text, meaning in words().items()}
ODD = [
    "0",
    "3",
    "10",
    "25",
    "999999999",
    "3:30",
    "99:99",
    "1.5",
    "0/0",
    "0000-00-00",
    "utc+99",
    "-",
    ",",
    "0th",
    "0999",
    "1530",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(sorted(KINDS.values())) | st.sampled_from(ODD) | st.text(max_size=2), max_size=8)
)
def test_any_jumble_is_read_without_an_error(pieces):
    when = settle(read(" ".join(pieces)), "Asia/Taipei", NOW)
    assert when.day is None or when.days == [when.day]


@pytest.mark.needs("data")
def test_public_sentences_are_mostly_read_and_never_misread(data):
    counts = score(data / "sgd-date-time.jsonl")
    assert (counts["right"] >= 203, counts["wrong"]) == (True, 0)
