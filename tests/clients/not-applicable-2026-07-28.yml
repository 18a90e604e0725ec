# This server never answers with `input_required`.
server:
  - input-required-result-basic-elicitation # asks the user
  - input-required-result-basic-sampling # asks the client's model
  - input-required-result-basic-list-roots # asks for the client's roots
  - input-required-result-request-state # asks the user, and keeps state meanwhile
  - input-required-result-multiple-input-requests # asks the user, the model and for roots at once
  - input-required-result-multi-round # asks the user twice
  - input-required-result-non-tool-request # asks the user from a prompt
  - input-required-result-result-type # checks the result that asks the user
  - input-required-result-tampered-state # checks the state kept while asking the user
  - input-required-result-capability-check # checks that only what the client offers is asked for
  - input-required-result-missing-input-response # asks the user again when the answer is missing
  - input-required-result-ignore-extra-params # sends extra answers to a tool that asks the user
