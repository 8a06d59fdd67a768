"""States against the landscape: what goes with what, and whether chance could do as much.

Its modules are imported by name, since a report needs the time budgets without the tests and the models.
"""
