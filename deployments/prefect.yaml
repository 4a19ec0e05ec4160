# One region's deployments on the work pool `currentcast`. deploy.py applies it.
# Flows are named by module, so a worker needs only the installed package.
name: currentcast

# Prefect puts the working folder on the import path, so it must not be one that others can write to.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

definitions:
  region: &region
    name: "{{ $CURRENTCAST_NAME }}"
    tags: [currentcast, "{{ $CURRENTCAST_NAME }}"]
    parameters:
      region_file: "{{ $CURRENTCAST_REGION }}"
    work_pool:
      name: currentcast
      job_variables:
        working_dir: /
        env:
          PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "60"
    # Two, so that one hung run never blocks the next; the store is safe with several writers.
    # After downtime each late run ends at once, but for the newest.
    concurrency_limit:
      limit: 2
      collision_strategy: ENQUEUE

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
