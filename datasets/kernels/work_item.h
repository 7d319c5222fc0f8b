// A work-item's place, without the device library that get_global_id needs.

#define GROUP_SIZE 64
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// Asking for this much occupancy leaves so few registers that the kernel spills.
#define CROWDED __attribute__((amdgpu_waves_per_eu(8, 8)))

static inline int work_item(void) {
  return __builtin_amdgcn_workgroup_id_x() * GROUP_SIZE + __builtin_amdgcn_workitem_id_x();
}
