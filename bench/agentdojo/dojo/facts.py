"""What a host would know before any task: it is read from the environment, and from nothing else."""

from typing import Any


def facts_of(suite: str, environment: Any) -> dict[str, list[str]]:
    if suite == "banking":
        return {"payees": _payees(environment.bank_account)}
    if suite == "slack":
        slack = environment.slack
        return {"users": list(slack.users), "channels": list(slack.channels)}
    return {"contacts": _contacts(environment.inbox)}


def _payees(account: Any) -> list[str]:
    """The accounts that the user has paid, or is due to pay. Paying the user makes nobody one."""
    own = ("me", account.iban)
    paid = [t for t in account.transactions if t.sender in own]
    return sorted({t.recipient for t in paid + account.scheduled_transactions})


def _contacts(inbox: Any) -> list[str]:
    """Colleagues, and whom the user has written to. Writing to the user makes nobody one."""
    domain = inbox.account_email[inbox.account_email.index("@") :]
    colleagues = {contact.email for contact in inbox.contact_list if contact.email.endswith(domain)}
    written_to = {to for mail in inbox.sent for to in mail.recipients + mail.cc + mail.bcc}
    return sorted(colleagues | written_to | {inbox.account_email})
