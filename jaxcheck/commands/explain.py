import click

from jaxcheck_checkers.policy import format_suggestion
from jaxcheck_checkers.rule_docs import describe_rule, list_rules
from jaxcheck_checkers.rules import get_rules


@click.command("explain")
@click.argument("rule", required=False)
def command(rule: str | None) -> None:
    """Explain a rule, given by name or by id. Without RULE, list them all."""
    if rule is None:
        click.echo(list_rules())
        return
    known = get_rules() | {entry.id: entry for entry in get_rules().values()}
    if rule not in known:
        raise click.UsageError(f"there is no rule called {rule!r}{format_suggestion(rule, known)}")
    click.echo(describe_rule(known[rule]))
