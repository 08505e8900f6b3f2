"""`scalewatch demo`."""


def demo() -> None:
    """Watch Airflow catch a commit that slows only two ranks. It takes a few minutes."""
    from scalewatch.cli.demo.story import tell_the_story
    from scalewatch.cli.serve import stop_on_signals
    from scalewatch.model.home import Home

    stop_on_signals()
    tell_the_story(Home.find())
