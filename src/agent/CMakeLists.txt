gpuward_library(agent
  SOURCES agent.cc daemon.cc instance_lock.cc publisher.cc recorder.cc startup.cc
          archive/archive.cc archive/ledger.cc archive/schema.cc
          control/controller.cc control/detach_file.cc control/hands.cc control/journal.cc
          control/keeper.cc control/loans.cc control/override_file.cc
          health/event_feed.cc health/judge.cc health/kernel_log.cc health/monitor.cc
          health/symptoms.cc health/xid_merger.cc
          metrics/dcgm_dialect.cc metrics/exposition.cc metrics/native.cc metrics/owners.cc
          metrics/page.cc metrics/xpum_dialect.cc
          routes/call.cc routes/control.cc routes/health.cc routes/history.cc routes/jobs.cc
          routes/processes.cc routes/routes.cc routes/viewer.cc
          sampling/attention.cc sampling/inventory.cc sampling/machine.cc
          sampling/odometers.cc sampling/probe_processes.cc sampling/sampler.cc
          sampling/supervisor.cc
          uplink/envoy.cc uplink/message_size.cc uplink/uplink.cc
          usage/accounting.cc usage/cgroup.cc usage/excerpt.cc usage/history.cc usage/job_book.cc
          usage/job_notes.cc usage/job_shares.cc usage/pod_claims.cc usage/pod_names.cc
          usage/process_table.cc usage/share_watch.cc usage/user_names.cc
  PRECOMPILE base/file.h model/catalogue.h model/control.h model/event.h model/node.h
  USES snapshot config store api tls)
gpuward_program(gpuward-agent SOURCES main.cc USES agent command_parser)

gpuward_test(agent archive/archive_test.cc archive/ledger_test.cc health/kernel_log_test.cc
             health/monitor_test.cc
             usage/accounting_test.cc usage/cgroup_test.cc usage/job_book_test.cc
             usage/share_watch_test.cc usage/user_names_test.cc
             metrics/page_test.cc sampling/odometers_test.cc
             sampling/supervisor_test.cc uplink/message_size_test.cc)
