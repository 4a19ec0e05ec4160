# A killed run stays Running and holds its concurrency slot. This marks it Crashed, which frees it.
automations:
  - name: currentcast-free-dead-runs
    description: Crash a currentcast run whose heartbeat has stopped.
    trigger:
      type: event
      posture: Proactive
      match:
        prefect.resource.id: prefect.flow-run.*
      match_related:
        prefect.resource.role: tag
        prefect.resource.id: prefect.tag.currentcast
      for_each: [prefect.resource.id]
      after: [prefect.flow-run.heartbeat]
      expect:
        - prefect.flow-run.heartbeat
        - prefect.flow-run.Completed
        - prefect.flow-run.Failed
        - prefect.flow-run.TimedOut
        - prefect.flow-run.Cancelled
        - prefect.flow-run.Crashed
      threshold: 1
      # Prefect can hold a finished run's events for 15 minutes; a shorter wait would fire falsely.
      within: 1200
    actions:
      - type: change-flow-run-state
        state: CRASHED
        message: No heartbeat for 20 minutes.
