"""What the prose before a block says about it, where the code alone cannot tell."""

from __future__ import annotations

import re

LONGEST_SENTENCE = 300
ASIDE = (
    r"\bcommon (mistake|error|pitfall|bug)|\b(do not|don't|never) (do|write)\b"
    r"|^\W*if\b.*(\b(were|wanted)\b.*(\bwould|'d)\b|\byou want(ed)?\b.*\binstead\b)"
    r"|^\W*to (see (how|why|what)\b|(test|try)( it| this)?( \w+ly)?[:,])"
    r"|^\W*(the|these|those|this) (\w+ ){0,2}lines?\b"
    r"|^\W*(an? |the )?(incorrect|wrong|buggy|bad|broken)"
    r"( (version|approach|code|way|solution|example|implementation)( would\b.*)?\W*$|[*_]*:\W*$)"
    r"|\b(following|this) (\w+ )?would (be (incorrect|wrong|a bug)|fail|not work)\W*$"
    r"|\b(original|buggy) (code|version|program) (was|looked like( this)?)\W*$"
    r"|\bwhat not to\b|\bavoid (writing|doing)\b|\bexample, this fails\W*$"
)
REVISION = (
    r"\b(fix|correct|to avoid|avoids|final|full|complete|should|must|need|remov|chang\w+ to|so\b)"
)
WARNING = r"\s*#\W*(wrong|incorrect|bad|buggy|(do not|don't) (do|use) this)\b(?! *\w)"
TASK = r"\b(Write|Given|Implement|Create|Read|Answer|Assistant|ASSISTANT)\b|\bA:|答"


def is_aside(lead: str, code: str) -> bool:
    """The last sentence before a block, or its opening comment, shows it as a mistake, a variant
    or an excerpt."""
    if re.match(WARNING, code.lower()):
        return True
    sentence = re.split(r"[.!?]\s+|\n", lead.rstrip()[-LONGEST_SENTENCE:])[-1].lower()
    return bool(re.search(ASIDE, sentence)) and not re.search(REVISION, sentence)


def sets_task(question: str) -> bool:
    """A programmer also writes "Problem:" before a fault that the next block mends."""
    return bool(re.search(TASK, question))
