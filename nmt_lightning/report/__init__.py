"""Tables and pages. They are made from saved results alone, without torch."""
