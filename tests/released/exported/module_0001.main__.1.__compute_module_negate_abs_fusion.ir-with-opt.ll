; ModuleID = '__compute_module___compute_module_negate_abs_fusion'
source_filename = "__compute_module___compute_module_negate_abs_fusion"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none, target_mem: none)
define noalias noundef ptr @negate_abs_fusion(ptr nofree noundef nonnull readonly captures(none) %0) local_unnamed_addr #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %3 = load ptr, ptr %2, align 8, !invariant.load !0
  %4 = load ptr, ptr %3, align 8, !invariant.load !0
  %5 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %6 = load ptr, ptr %5, align 8, !invariant.load !0
  %.sroa.01.0.copyload = load <4 x float>, ptr %4, align 1
  %7 = tail call <4 x float> @llvm.fabs.v4f32(<4 x float> %.sroa.01.0.copyload)
  store <4 x float> %7, ptr %6, align 1
  ret ptr null
}

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @llvm.fabs.v4f32(<4 x float>) #1

attributes #0 = { mustprogress nofree norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none, target_mem: none) }
attributes #1 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!1, !3}
!xla_cpu_memory_region_name = !{!2}

!0 = !{}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{!"xla_cpu_emitter__tiled_emitter__hlo_opcode__fusion"}
!3 = !{i32 1, !"xla_dylib_index", i64 0}
