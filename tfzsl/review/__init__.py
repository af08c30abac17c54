"""`tfzsl review`: the answers, what to ask next, how accurate the heap is, and the page."""
