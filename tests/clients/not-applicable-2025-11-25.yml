# This server never sends a request to its client.
server:
  - tools-call-sampling # asks the client's model
  - tools-call-elicitation # asks the user
  - elicitation-sep1034-defaults # asks the user, with default values
  - elicitation-sep1330-enums # asks the user, with choices
