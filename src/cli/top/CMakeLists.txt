gpuward_library(top SOURCES . EXCEPT display fleet_feed inbox local_feed rescue
  PRECOMPILE cli/top/panes.h
  USES cli)

gpuward_program(gpuward-top
  SOURCES display.cc fleet_feed.cc inbox.cc local_feed.cc main.cc rescue.cc
  USES top fleet_client ${NCURSESW} ${TINFO})
