"""What a fair list is, how one is drawn and refilled, and the audit that checks it."""
