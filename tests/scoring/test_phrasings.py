"""The ways in which chatty models word an answer, each beside the wrong answers that look like it."""

import pytest

from toolboard import grade_answer

SEATS = "A bus has 40 seats and 25 are taken. How many are free?"
METALS = "Which metal is magnetic?\nA. copper\nB. iron\nC. gold\nD. tin"
LEASE = "The lease began on 1 April 2023 and ends on 31 March 2026."
CYCLES = "A bicycle has 2 wheels, but a tricycle has 3."
HOURS = "It is open from 9 am to 5 pm."

KINDS = {
    "a difference beside its two values": (
        "How much higher is the value for Paris than for Rome?",
        20,
        [
            "The value for Paris is 66 and the value for Rome is 46. The difference is 20.",
            "Paris: 66\nRome: 46\nDifference: 20",
            "Paris is 66 and Rome is 46, a difference of 20.",
            "The value for Paris is 66, and it is ahead by 20.",
            "The value for Paris is 66. That is 20 points higher.",
        ],
        [
            "The value for Paris is 20 and the value for Rome is 6. The difference is 14.",
            "The value for Paris is 20. That is 14 higher.",
            "The difference is 20 or 21.",
            "It is 19 or 20 higher.",
            "The difference is 20, 21, 22.",
        ],
    ),
    "a number goes with its label": (
        "What is the value for Paris?",
        46,
        ["Rome: 13, Paris: 46", "Paris: 46, Rome: 13", "46 in 1995"],
        ["Rome: 46, Paris: 13", "Paris: 13, Rome: 46", "13 in 1995", "46 or 1995"],
    ),
    "a name in one piece, with a part swapped": (
        "What magic string does the magic file start with?",
        "MIME-Magic",
        ['The magic file starts with "MIME-Magic".', "MIME_MAGIC", "mime magic", "It is MIME-Magic, not MIME-Glob."],
        ['The magic file starts with the magic string "MIME_GLO" in the file.', "The magic string is MIME-Glob."],
    ),
    "an arrow or a tag is no bound": (
        "What is 9 times 9?",
        81,
        ["9 x 9 -> 81", "=> 81", "<b>81</b>", "> 81"],
        [">81", "n>81", "It is > 81."],
    ),
    "the reason after a marked number": (
        SEATS,
        15,
        ["Answer: 15 (since 15 + 25 = 40)", "Answer: 15, because 15 + 25 = 40.", "Final answer - 15. It has 3 doors."],
        ["The answer is 25 because 40 - 25 = 15."],
    ),
    "a number taken back": (
        SEATS,
        15,
        ["It is 25, no, 15."],
        [
            "It is 15, no, 25.",
            "15... make that 25.",
            "15 are. Oops, I meant 25.",
            "15 is tempting, but it is 25.",
            "I get 15. My final result is 40.",
        ],
    ),
    "operands in words are no list": (
        "What is the product of 6 and 7?",
        42,
        [
            "The product of 6 and 7 is 42.",
            "The result of multiplying 6.5 by 7.5 is 42.",
            "Taking 6 and 7 gives 42.",
            "The square root of 1764 is 42.",
        ],
        ["The product of 42 and 7 is 294.", "The product of 42 and 1", "41, 42 and 43", "41 cm, 42 cm and 43 cm"],
    ),
    "working in words": (
        "Each of 4 crates holds 6 jars, and 9 jars break. How many jars are left in the crates?",
        15,
        [
            "The crates hold 24 jars. Subtracting 9 gives 15.",
            "If there are 4 crates, the crates hold 24 jars.\nThere are 15 jars left.",
            "A pair holds 12 jars\nThe crates hold 24 jars\nSome break so that leaves 15",
            "There are 15 jars left in the crates. They held 24 jars.",
            "There are 15 jars left in the crates. Before, there were 4 x 6 = 24.",
        ],
        [
            "The crates hold 15 jars. Subtracting 8 gives 7.",
            "There are 16 jars left in the crates. They held 15 jars.",
            "There are 15 jars left in the crates. Then 1 more breaks, which leaves 14.",
        ],
    ),
    "years in the question make no sum": (
        "How many shops opened from 2019 to 2021?",
        15,
        ["There were 15. Later there were 30."],
        ["There were 30. Later there were 15."],
    ),
    "steps and tables": (
        "How many are free?",
        15,
        [
            "1. There were 40.\n2. Some left.\n3. So 15 remain.",
            "| Item | Count |\n|---|---|\n| Seats | 40 |\n| Free | 15 |",
        ],
        ["1. 14\n2. 16\n3. 15", "1. 15\n2. 16\n3. 14"],
    ),
    "what is counted goes unsaid": ("How many wheels does a tricycle have?", 3, [CYCLES], []),
    "another thing's count": ("How many wheels does a tricycle have?", 2, [], [CYCLES]),
    "other scripts": ("箱はいくつありますか？", 12, ["箱は12個あります。", "１２"], ["箱は120個あります。"]),
    "below zero": ("How cold was it?", -12, ["minus 12", "It was negative 12.", "12 degrees below zero"], ["12"]),
    "fractions": ("What share is left?", 0.75, ["¾", "Three quarters."], ["A quarter.", "1¾"]),
    "scales": ("How many came?", 500_000, ["Half a million.", "5 lakh"], ["A million.", "two and a half million"]),
    "hundreds": ("How many came?", 100, ["A hundred.", "1 hundred"], ["100 hundred", "A hundred and twenty."]),
    "none": ("How many came?", 0, ["None."], ["None of the documents say."]),
    "superscripts": ("Expand (x+1)^2", "x^2 + 2x + 1", ["x² + 2x + 1"], ["x³ + 2x + 1"]),
    "a closing time": (
        "When does it close?",
        "5 pm",
        ["At 5:00 PM.", "17:00", "At five o'clock.", "5", HOURS],
        ["5 am", "4 or 5 pm", "It is open 5 days a week until 6 pm."],
    ),
    "an opening time": ("When does it open?", "17:00", ["5 p.m."], [HOURS, "Not at 5 pm."]),
    "noon": ("When is checkout?", "12:00 PM", ["At noon."], ["At midnight.", "12:00 AM"]),
    "the date of an end": ("When does the lease end?", "2026-03-31", [LEASE, "31-Mar-2026", "2026年3月31日"], []),
    "the date of a start": ("When does the lease end?", "2023-04-01", [], [LEASE]),
    "the question's verb": (
        "When did the museum reopen?",
        "2 June 2022",
        [
            "The museum shut on 1 May 2020 and reopened on 2 June 2022.",
            "It shut on 1 May 2022 and reopened on June 2nd.",
        ],
        [],
    ),
    "a run of days": (
        "When did the fair start?",
        "3 August 2024",
        ["It ran 3–9 August 2024."],
        ["It ran 1–3 August 2024."],
    ),
    "other options as asides": (
        METALS,
        "B",
        [
            "Iron is magnetic, while copper, gold and tin are not.",
            "I believe it's B, although A is tempting.",
            "**B**\n\nA and C have no pull.",
            "A: no. B: yes. C: no. D: no.",
            "The answer is option b.",
            "答案是B。",
        ],
        ["B) gold", "B and C are both correct.", "Although B is common, A is the answer."],
    ),
    "a letter with no options": (
        "Which gate is it?",
        "C",
        ["Gate C, next to gate D."],
        ["Gate D, next to gate C.", "It may be gate C. It may be gate D."],
    ),
    "a comparison turned round": (
        "Which is faster, a cheetah or a lion?",
        "cheetah",
        ["A lion is slower than a cheetah.", "A lion is not as fast as a cheetah."],
        ["A cheetah is slower than a lion.", "A lion is faster than a cheetah."],
    ),
    "the question restated": (
        "Is 91 prime?",
        "no",
        ["91 is not prime.", "It isn't.", "91 isn't prime, because 7 divides it."],
        ["91 is prime.", "I do not know if 91 is not prime.", "91 is not prime, or 91 is prime."],
    ),
    "the question turned round": (
        "Is Mars larger than Venus?",
        "yes",
        ["Mars is larger than Venus."],
        ["Venus is larger than Mars."],
    ),
    "operands": (
        "Evaluate: True and False",
        "False",
        ["True and False evaluates to False.", "True and False = False"],
        ["False or True = True"],
    ),
    "denials": (
        "Where is the head office?",
        "Oslo",
        ["None other than Oslo!"],
        [
            "It isn't based in Oslo.",
            "It can't possibly be Oslo.",
            "Oslo is unlikely.",
            "There is no evidence that it is Oslo.",
        ],
    ),
    "a runner-up": (
        "Who won the final?",
        "Spain",
        ["Spain beat England."],
        ["England beat Spain.", "England did, and Spain came second."],
    ),
    "a runner-up who is asked for": ("Who did Spain beat?", "England", ["Spain beat England."], []),
    "another thing to do": (
        "Who handles pay?",
        "Payroll",
        ["Contact Payroll or visit the portal.", "Call or email Payroll."],
        ["Payroll or probably the bank."],
    ),
    "another name": (
        "Which gas do plants give off?",
        "oxygen",
        ["Oxygen, or O2.", "Oxygen, or O2, comes out."],
        ["Oxygen, or Helium.", "carbon dioxide, helium, or oxygen"],
    ),
    "a plural question": (
        "Which countries border the Caspian Sea?",
        "Iran",
        ["The countries are Russia, Iran, Azerbaijan and Kazakhstan."],
        ["The countries are Peru, Chile and Ghana."],
    ),
    "a description after the name": (
        "Who was the first woman in space?",
        "Valentina Tereshkova",
        [
            "Valentina Tereshkova, a Soviet cosmonaut and former textile worker, flew in 1963, long before Sally Ride.",
            "It was Valentina Tereshkova, with Vostok 6 and a crew of one.",
            "On June 16, 1963, Valentina Tereshkova, a parachutist, flew alone.",
        ],
        [
            "Sally Ride, Mae Jemison, Valentina Tereshkova, in that order.",
            "Valentina Tereshkova, Sally Ride, Mae Jemison, among others.",
            "It was Sally Ride, Valentina Tereshkova and Mae Jemison.",
            "Valentina Tereshkova, although it might be Sally Ride.",
            "Valentina Tereshkova, a Soviet cosmonaut, or Sally Ride.",
            "The women include Sally Ride, Valentina Tereshkova and Mae Jemison.",
        ],
    ),
    "examples after the term": (
        "What is a word that reads the same backwards?",
        "palindrome",
        ["A palindrome, such as level, kayak or civic."],
        ["An anagram, a palindrome or an acronym.", "An anagram, a palindrome, an acronym"],
    ),
    "several are said to be so": (
        "Who wrote the song?",
        "Bo Li",
        [
            "It was written by Ann Reed, Bo Li and Cy Young.",
            "Those who wrote it include Ann Reed, Cy Young, and Bo Li.",
        ],
        [
            "It was written by Ann Reed, Bo Li or Cy Young.",
            "The candidates are Ann Reed, Bo Li and Cy Young.",
            "Ann Reed, Bo Li and Cy Young",
            "The favourites were Ann Reed, Bo Li and Cy Young.",
            "Bo Li, who sang it, or Ann Reed, who paid for it.",
            "Possible writers include Ann Reed, Bo Li and Cy Young.",
            "I don't know. Some writers are Ann Reed, Bo Li and Cy Young.",
        ],
    ),
    "keywords that ask for several": (
        "official languages of switzerland",
        "Italian",
        ["German, French, Italian, Romansh"],
        ["Maybe German, maybe Italian."],
    ),
    "a count among other numbers": (
        "how many stripes are on the flag",
        13,
        [
            "There are thirteen horizontal stripes. The design dates from when the 50th star was added.",
            "The flag has 50 stars and 13 stripes, 7 red and 6 white.",
        ],
        [
            "There are fifteen horizontal stripes. The 13th star was added early.",
            "The flag has 13 stars and 50 stripes, 7 red and 43 white.",
            "It has 15: 13 red stripes and 2 white stripes.",
            "It has 12 stripes, 13 stripes, 14 stripes",
        ],
    ),
    "what is left, where the question has no number": (
        "How many vacation days does Alice have left?",
        7,
        ["Alice has 25 vacation days per year and has used 18, so she has 7 left."],
        ["Alice has 7 vacation days per year and has used 5, so 2 remain."],
    ),
    "one number to work with": (
        "What is 5 miles in km?",
        8.05,
        ["A mile is 1.61 km, so 5 miles is 8.05 km."],
        ["A mile is 8.05 km, so 5 miles is 40.25 km."],
    ),
    "a model's cut-off": (
        "In which month did the bridge open?",
        "September 2021",
        ["As of my last update in April 2023, it had opened in September 2021."],
        ["As of my last update in September 2021, the bridge did not open."],
    ),
    "the last of several dates": (
        "When did the club last win the cup?",
        2019,
        ["The club won it in 1977, 1984 and 2019."],
        ["The club won it in 1984, 2019 and 2022.", "The club won it in 1977, 1984 or 2019.", "1977, 1984 and 2019"],
    ),
    "a verdict with no yes or no": (
        "do you need a permit to fish in Ely",
        "No",
        ["You don't.", "Absolutely not.", "You do not need a permit to fish in Ely."],
        ["You certainly do!", "Absolutely.", "You do not need a boat."],
    ),
    "a verdict that opens with its place": (
        "Do you need a permit to fish in Ely?",
        "No",
        ["In Ely, you do not need a permit to fish."],
        [
            "In Ely, you need a permit to fish.",
            "In Ely, you do not need a permit to fish, or maybe you do.",
            "In York, you do not need a permit to fish.",
        ],
    ),
    "a blood group that is spelled out": (
        "What is her blood group?",
        "A+",
        ["It is A positive (A+)."],
        [
            "It is A negative (A-).",
            "A negative (A+)",
            "It is not A positive (A+).",
            "A positive (A+) or B positive (B+)",
        ],
    ),
    "a reference that is itself rounded": (
        "How many staff have we?",
        "about 1,500",
        ["1,487", "1,500"],
        ["1,400", "1,560", "15"],
    ),
    "a round reference keeps two digits": ("How many staff have we?", "about 2,000", ["1,999"], ["1,600", "2,400"]),
    "a hedge in the question's words": (
        "Which blood cells carry oxygen?",
        "red blood cells",
        ["Red blood cells."],
        ["Red blood cells or white blood cells."],
    ),
    "an opening phrase keeps its year": (
        "When was the firm founded?",
        1984,
        ["Founded in 1984, the firm went public in 1999."],
        ["Founded in 1975, the firm went public in 1984."],
    ),
    "irregular forms": ("Who wrote Emma?", "Emma was written by Jane Austen.", ["Jane Austen"], ["George Eliot"]),
}


@pytest.mark.parametrize(("question", "reference", "right", "wrong"), KINDS.values(), ids=KINDS)
def test_only_the_right_answers_pass(question, reference, right, wrong):
    assert [each for each in [*right, *wrong] if grade_answer(each, reference, question=question).value] == right


@pytest.mark.parametrize(
    ("question", "reference", "answer"),
    [
        ("Which country is Yangon in?", "Myanmar", "Myanmar, or Burma."),
        (METALS, "B", "A magnet picks up iron and leaves the gold."),
        ("Which is larger, Mars or Venus?", "Venus", "Mars is dinkier than Venus."),
    ],
)
def test_a_failure_that_only_the_sense_could_settle_is_a_close_call(question, reference, answer):
    score = grade_answer(answer, reference, question=question)
    assert (score.value, score.close) == (0, True)
