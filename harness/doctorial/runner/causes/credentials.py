"""A service refuses a dummy token, or has a gate that the page tells a reader how to pass, or a key is missing."""

import re

from doctorial.runner.causes.above import first
from doctorial.runner.causes.config_lines import leave_out
from doctorial.runner.causes.evidence import Evidence

REFUSED = re.compile(
    r"GatedRepoError|(?i:gated repo)|Invalid (?:user )?token|Invalid credentials in Authorization|LocalTokenNotFound"
    r"|Access to model \S+ is restricted|api_key not configured|API key must be|wandb: ERROR.*(?:401|not logged in)"
    r"|Kaggle\w*Error.*40[13]|Could not find kaggle\.json"
)
TELLS_OF_IT = re.compile(r"(?i)_token\b|\btoken\b|api[ _]key|\blog ?in\b|gated|licen[cs]e|credential|authenticat")
NO_AGENT = re.compile(r"(?i)ssh[- ]agent\b.*\b(?:not|no)\b|\bno ssh[- ]agent|connection to your authentication agent")
TELLS_OF_AGENT = re.compile(r"(?i)ssh[- ]agent")
STARTS_AGENT = r"\bssh-agent\b"


def gap(evidence: Evidence) -> str | None:
    lacks_agent = NO_AGENT.search(evidence.error) and TELLS_OF_AGENT.search(evidence.page_text)
    if lacks_agent and not first(evidence.above.ran, STARTS_AGENT):
        return f"The page has a reader run an ssh-agent, and this shell has none.\n{leave_out(evidence)}"
    if not (REFUSED.search(evidence.error) and TELLS_OF_IT.search(evidence.page_text)):
        return None
    return f"A reader has a token and access of their own. Give a true one with --set.\n{leave_out(evidence)}"
