name: providers
profile: providers
flags:
  send_anonymous_usage_stats: false
