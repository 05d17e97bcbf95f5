"""All that is known before a log is read: the plan, the sensors, and how a target moves."""
