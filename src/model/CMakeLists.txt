gpuward_library(model
  SOURCES allocation.cc catalogue.cc control.cc dcgm.cc energy_shares.cc faults.cc fleet.cc
          host_list.cc job.cc meter.cc node.cc periods.cc plan.cc process_energy.cc selector.cc
          slicer.cc summary.cc topology.cc usage.cc xid.cc
  USES fmt::fmt)

gpuward_test(model allocation_test.cc catalogue_test.cc host_list_test.cc meter_test.cc
                   node_test.cc selector_test.cc topology_test.cc)
