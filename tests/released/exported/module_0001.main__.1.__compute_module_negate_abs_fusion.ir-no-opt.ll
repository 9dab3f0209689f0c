; ModuleID = '__compute_module___compute_module_negate_abs_fusion'
source_filename = "__compute_module___compute_module_negate_abs_fusion"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%XLA_CPU_KernelCallFrame = type { ptr, ptr, i64, ptr }
%XLA_CPU_KernelArg = type { ptr, i64 }
%kernel_dim3 = type { i64, i64, i64 }

define ptr @negate_abs_fusion(ptr noundef nonnull %0) {
  %2 = getelementptr inbounds %XLA_CPU_KernelCallFrame, ptr %0, i32 0, i32 3
  %3 = load ptr, ptr %2, align 8, !invariant.load !0
  %4 = getelementptr inbounds %XLA_CPU_KernelArg, ptr %3, i32 0, i32 0
  %5 = load ptr, ptr %4, align 8, !invariant.load !0
  %6 = getelementptr inbounds %XLA_CPU_KernelArg, ptr %3, i32 1, i32 0
  %7 = load ptr, ptr %6, align 8, !invariant.load !0
  %8 = getelementptr inbounds %XLA_CPU_KernelCallFrame, ptr %0, i32 0, i32 1
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds %kernel_dim3, ptr %9, i32 0, i32 0
  %11 = load i64, ptr %10, align 4, !invariant.load !0
  call void @negate_abs_fusion_impl(ptr %5, ptr %5, i64 0, i64 1, i64 4, i64 4, i64 1, ptr %7, ptr %7, i64 0, i64 1, i64 4, i64 4, i64 1, i64 %11)
  ret ptr null
}

; Function Attrs: alwaysinline
define internal void @negate_abs_fusion_impl(ptr %0, ptr %1, i64 %2, i64 %3, i64 %4, i64 %5, i64 %6, ptr %7, ptr %8, i64 %9, i64 %10, i64 %11, i64 %12, i64 %13, i64 %14) #0 {
  %16 = alloca float, i64 4, align 4
  %17 = alloca float, i64 4, align 64
  %18 = mul i64 %3, 1
  %19 = mul i64 %18, %4
  %20 = mul i64 %19, 4
  %21 = getelementptr float, ptr %1, i64 %2
  call void @llvm.memcpy.p0.p0.i64(ptr %16, ptr %21, i64 %20, i1 false)
  %22 = getelementptr float, ptr %16, i64 0
  %23 = load <4 x float>, ptr %22, align 4
  %24 = fneg <4 x float> %23
  %25 = call <4 x float> @llvm.fabs.v4f32(<4 x float> %24)
  %26 = getelementptr float, ptr %17, i64 0
  store <4 x float> %25, ptr %26, align 4
  %27 = getelementptr float, ptr %8, i64 %9
  call void @llvm.memcpy.p0.p0.i64(ptr %27, ptr %17, i64 16, i1 false)
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #1

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare <4 x float> @llvm.fabs.v4f32(<4 x float>) #2

attributes #0 = { alwaysinline }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!1, !3}
!xla_cpu_memory_region_name = !{!2}

!0 = !{}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{!"xla_cpu_emitter__tiled_emitter__hlo_opcode__fusion"}
!3 = !{i32 1, !"xla_dylib_index", i64 0}
