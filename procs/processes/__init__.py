"""The catalogue. A process only states its dynamics; the engines read their structure, never its class."""
