//! The reasons for which a function's cell can be empty.

use serde::{Deserialize, Serialize};

use crate::metrics::Metric::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unknown {
    OtherAllocator,
    ScalarSpillsInMemory,
    NoFrequencies,
    HiddenLoopExit,
    NoSize,
    NoFrame,
    SavesNotListed,
    OtherTarget,
    UnresolvedResource,
    NoKernelMetadata,
}

impl Unknown {
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::OtherAllocator | Self::ScalarSpillsInMemory => {
                &[Spills, Reloads, WeightedSpills, WeightedReloads]
            }
            Self::NoFrequencies | Self::HiddenLoopExit => &[WeightedInstructions],
            Self::NoSize => &[CodeBytes],
            Self::NoFrame => &[StackBytes],
            Self::SavesNotListed => &[CalleeSaved, UnusedCalleeSaved],
            Self::OtherTarget => &[
                Instructions,
                LoopInstructions,
                WeightedInstructions,
                Copies,
                CalleeSaved,
                UnusedCalleeSaved,
            ],
            Self::UnresolvedResource => &[Vgprs, Agprs, Sgprs, ScratchBytes, Occupancy],
            Self::NoKernelMetadata => &[SgprSpills, VgprSpills],
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::OtherAllocator => {
                "Only the greedy allocator reports its spills, and another one ran, as it does at -O0."
            }
            Self::ScalarSpillsInMemory => {
                "With -amdgpu-spill-sgpr-to-vgpr off, the allocator's runs count each other's spills and the prologue's saves."
            }
            Self::NoFrequencies => {
                "llc wrote no block frequencies. It writes them only for ELF, and old releases never do."
            }
            Self::HiddenLoopExit => {
                "A loop holds a predicated return, which LLVM's frequencies take for no way out."
            }
            Self::NoSize => {
                "The assembly does not settle the size, and llc wrote no object file that holds it."
            }
            Self::NoFrame => {
                "llc laid out no frame for the function, as for one that the outliner made."
            }
            Self::SavesNotListed => {
                "The assembly does not tell what the prologue saves under this calling convention."
            }
            Self::OtherTarget => {
                "Instructions are read only for ARM, AMDGPU, AArch64, RISC-V and X86."
            }
            Self::UnresolvedResource => {
                "llc gave an expression that its own assembler could not evaluate."
            }
            Self::NoKernelMetadata => "Only kernels for the amdhsa OS have a metadata note.",
        }
    }
}
