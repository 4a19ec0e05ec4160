# One region's deployments on the work pool `currentcast`. deploy.py applies it.
# Flows are named by module, so a worker needs only the installed package.
name: currentcast

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /tmp

definitions:
  region: &region
    name: "{{ $CURRENTCAST_NAME }}"
    tags: [currentcast, "{{ $CURRENTCAST_NAME }}"]
    parameters:
      region_file: "{{ $CURRENTCAST_REGION }}"
    work_pool:
      name: currentcast
      job_variables:
        env:
          PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "60"
    # Two, so that one hung run never blocks the next; the store is safe with several writers.
    # After downtime the surplus of late runs is cancelled, since any one of them catches up.
    concurrency_limit:
      limit: 2
      collision_strategy: CANCEL_NEW

deployments:
  - <<: *region
    entrypoint: currentcast.flows.cycle.cycle
    schedules: [{ cron: "{{ $CURRENTCAST_CRON_CYCLE }}", timezone: UTC }]
  - <<: *region
    entrypoint: currentcast.flows.stages.verify
    schedules: [{ cron: "{{ $CURRENTCAST_CRON_VERIFY }}", timezone: UTC }]
  - <<: *region
    entrypoint: currentcast.flows.stages.retrain
    schedules: [{ cron: "{{ $CURRENTCAST_CRON_RETRAIN }}", timezone: UTC }]
  - <<: *region
    entrypoint: currentcast.flows.stages.housekeeping
    schedules: [{ cron: "{{ $CURRENTCAST_CRON_HOUSEKEEPING }}", timezone: UTC }]
  - <<: *region
    entrypoint: currentcast.flows.waves.waves
    schedules: [{ cron: "{{ $CURRENTCAST_CRON_WAVES }}", timezone: UTC }]
