# Posts each record of a topic to a chat webhook. A value is the message itself,
# such as {"text": "The disk is full"}.
name: alerts-to-chat
topics: [alerts]
url: https://chat.example.com/services/YOUR/WEBHOOK
headers:
  Content-Type: application/json
rate: 1
concurrency: 1
order: partition
retry:
  # A message that the chat cannot read goes to the dead letters, and the next is sent.
  permanent: [400]
  # A webhook that is revoked, or a channel that is archived, is no message's fault.
  unavailable: [401, 403, 404, 410, 429, 503]
