"""Where jobs run: transport, scheduler and launcher."""
