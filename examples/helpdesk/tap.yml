base_url: ${API_URL}/helpdesk/v1
auth: {bearer: "${HELPDESK_TOKEN}"}
streams:
  - name: tickets
    path: /tickets
    records: data
    key_properties: [id]
    pages: {cursor: meta.next, param: after}
    incremental: {field: updated_at, param: since}
  - name: comments
    path: /tickets/{tickets.id}/comments
    key_properties: [id]
