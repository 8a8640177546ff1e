"""How a stand-in command works: its executable calls the harness, which hands the call to a handler."""
