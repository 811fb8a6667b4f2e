gpuward_library(model
  SOURCES allocation.cc catalogue.cc dcgm.cc job.cc meter.cc node.cc selector.cc slicer.cc
          topology.cc usage.cc xid.cc
  USES fmt::fmt)

gpuward_test(model allocation_test.cc catalogue_test.cc meter_test.cc node_test.cc selector_test.cc
                   topology_test.cc)
