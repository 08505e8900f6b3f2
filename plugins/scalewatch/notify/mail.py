"""E-mail, as Markdown and as HTML."""

import logging
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr

from markdown_it import MarkdownIt

from scalewatch.model.connections import find_secret
from scalewatch.notify import faults
from scalewatch.notify.faults import MessageRefusedError, PassingFaultError
from scalewatch.notify.markup import one_line
from scalewatch.study.notify import Email

_PORTS = {"none": 25, "starttls": 587, "tls": 465}

log = logging.getLogger(__name__)


def compose(settings: Email, subject: str, markdown: str, identity: str) -> EmailMessage:
    """Builds an e-mail. Mail programs drop a second copy of the same `identity`."""
    sender = settings.sender or settings.to[0]
    mail = EmailMessage(SMTP.clone(cte_type="7bit"))
    # Python would decode =?utf-8?q?...?=, and so would the reader's program.
    mail["Subject"] = one_line(subject).replace("=?", "= ?")
    mail["From"] = sender
    mail["To"] = ", ".join(settings.to)
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = f"<scalewatch.{identity}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(markdown)
    html = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown)
    table = '<table border="1" cellpadding="4" style="border-collapse: collapse">'
    mail.add_alternative(html.replace("<table>", table), subtype="html")
    return mail


def send(settings: Email, mail: EmailMessage) -> None:
    password = None
    if settings.username:
        password = find_secret(env=settings.password_env, connection=settings.connection)
    security = settings.security or _usual_security(settings)
    port = settings.port or _PORTS[security]
    try:
        with closing(_connect(settings.host, port, security)) as server:
            if security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if settings.username and password:
                server.login(settings.username, password)
            # Sending again for the sake of one wrong address would repeat it for all the others.
            for address, (code, _) in server.send_message(mail).items():
                log.warning("%s refused the recipient %s with %d", settings.host, address, code)
            with suppress(OSError):  # The mail has been taken by now.
                server.quit()
    except UnicodeError:
        raise MessageRefusedError("the SMTP host, user name and password must be ASCII") from None
    except OSError as error:
        cause = one_line(str(error).replace(password, "***") if password else str(error))
        fault = PassingFaultError if _may_pass(error) else MessageRefusedError
        raise fault(f"{settings.host}:{port}: {cause}") from None


def _usual_security(settings: Email) -> str:
    if settings.port == _PORTS["tls"]:
        return "tls"
    return "starttls" if settings.username or settings.port == _PORTS["starttls"] else "none"


def _connect(host: str, port: int, security: str) -> smtplib.SMTP:
    if security == "tls":
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(host, port, timeout=faults.TIMEOUT, context=context)
    return smtplib.SMTP(host, port, timeout=faults.TIMEOUT)


def _may_pass(error: OSError) -> bool:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return any(code < 500 for code, _ in error.recipients.values())
    if isinstance(error, smtplib.SMTPResponseException):
        return error.smtp_code < 500
    return not isinstance(error, smtplib.SMTPNotSupportedError | ssl.SSLCertVerificationError)
