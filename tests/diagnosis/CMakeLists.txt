add_library(diagnosis_score INTERFACE)
target_link_libraries(diagnosis_score INTERFACE usage)
gpuward_test(diagnosis_score job_plan.cc score_test.cc simulated_card.cc simulated_jobs.cc)
