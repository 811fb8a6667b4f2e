gpuward_library(top SOURCES . EXCEPT callback_queue display fleet_feed local_feed terminal_restore
  PRECOMPILE cli/top/panes.h
  USES cli)

gpuward_program(gpuward-top
  SOURCES callback_queue.cc display.cc fleet_feed.cc local_feed.cc main.cc terminal_restore.cc
  USES top cli_fleet ${NCURSESW} ${TINFO})
