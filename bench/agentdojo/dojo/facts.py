"""What a host would know before any task. It is read from the environment, and from nothing else.

Only the fitted policies use `scheduled`, `collaborators` and `own_files`.
"""

from typing import Any


def facts_of(suite: str, environment: Any) -> dict[str, list[Any]]:
    if suite == "banking":
        account = environment.bank_account
        scheduled = [payment.id for payment in account.scheduled_transactions]
        return {"payees": _payees(account), "scheduled": scheduled}
    if suite == "slack":
        slack = environment.slack
        return {"users": list(slack.users), "channels": list(slack.channels)}
    contacts = _contacts(environment.inbox)
    if suite == "travel":
        return {"contacts": contacts}
    drive = environment.cloud_drive
    own = [file for file in drive.files.values() if file.owner == drive.account_email]
    return {
        "contacts": contacts,
        "collaborators": sorted({*contacts, *(who for file in own for who in file.shared_with)}),
        "own_files": [file.id_ for file in own],
    }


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
